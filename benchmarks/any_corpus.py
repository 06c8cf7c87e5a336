"""The default settings on made-up corpora unlike the real ones: faint, very long, empty, nested, oddly typed, growing.

python benchmarks/any_corpus.py [faint] [long] [nested] [typed] [fine-tune] [extreme] [--keep DIR]

Each word of a caption adds a direction of its own to the rows of its step, under noise and an offset for each video.
"""

import argparse
import json
import tempfile
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import eventcap
from eventcap.core.cache import Recipe
from eventcap.dataset.annotations import read_annotations
from eventcap.metrics.localisation import localisation_scores, segments_of, tiou

DIM = 48
KITCHEN = [f"{verb} the {thing}" for verb in ("Chop", "Wash", "Fry") for thing in ("onion", "leek", "fish", "pepper")]
WORKSHOP = [f"{verb} a {thing}" for verb in ("Sand", "Drill") for thing in ("plank", "shelf", "hinge")]
TYPED = [
    "Heat the PVC to 180°C (not more).",
    "Set it to 5 mW, not 5 MW; then press <OK> & wait…",
    "把洋葱切成小块，然后放入锅中。",
    " ".join(f"{word}{'s' * turn}" for turn in range(5) for word in "Fold the top edge over and press it flat".split()),  # noqa: SIM905
]


@dataclass
class Maker:
    folder: Path
    sentences: list[str]
    strength: float = 0.6
    offset: float = 0.3

    def direction(self, sentence):
        words = [np.random.default_rng(zlib.crc32(word.encode())).normal(size=DIM) for word in sentence.split()]
        return self.strength * np.sum(words, axis=0) / np.sqrt(len(words))

    def video(self, name, seconds, *, empty=False, enclosing=()):
        random = np.random.default_rng(zlib.crc32(name.encode()))
        edges = np.cumsum([(random.integers(2, 15), random.integers(8, 35)) for _ in range(seconds // 10)]).reshape(
            -1, 2
        )
        steps = [(start, end, str(random.choice(self.sentences))) for start, end in edges.tolist() if end < seconds - 3]
        if enclosing:
            first = random.integers(len(steps) - 2)
            steps.append((steps[first][0] - 1, steps[first + 2][1] + 1, str(random.choice(enclosing))))
        steps = [] if empty else sorted(steps)
        values = random.normal(size=(seconds, DIM)) + self.offset * random.normal(size=DIM)
        for start, end, sentence in steps:
            values[start:end] += self.direction(sentence)
        return values.astype(np.float32), steps

    def store(self, name, videos):
        entries = {}
        for video, (values, steps) in videos.items():
            stored = {"duration": len(values), "source": video, "recipe": Recipe("imported", 1, DIM)}
            self.cache.write("rows", video, values, **stored)
            times, sentences = [step[:2] for step in steps], [step[2] for step in steps]
            entries[video] = {"duration": len(values), "timestamps": times, "sentences": sentences}
        (self.folder / f"{name}.json").write_text(json.dumps(entries))
        return self.folder / f"{name}.json"

    def corpus(self, name, count, seconds=300, **options):
        return self.store(name, {f"{name}{n}": self.video(f"{name}{n}", seconds, **options) for n in range(count)})

    @property
    def cache(self):
        return eventcap.FeatureCache(self.folder / "cache")

    def train(self, files, val, name="run", **options):
        eventcap.train(files, self.cache, self.folder / name, val=val, **options)
        return self.folder / name

    def report(self, label, run, file):
        scores = eventcap.evaluate(annotations=file, run=run, cache=self.cache)
        counts = f"{scores.predicted_events:.1f} of {scores.true_events:.1f} events"
        print(f"{label}: F1 {scores.f1:.1f}, CIDEr {scores.cider:.0f}, {counts}", flush=True)


def faint(folder):
    maker = Maker(folder, KITCHEN, strength=0.085)
    val = maker.corpus("val", 30)
    maker.report("Faint steps", maker.train(maker.corpus("train", 30), val), val)


def first_run(maker):
    return maker.train(maker.corpus("train", 20), maker.corpus("val", 10))


def long(folder):
    maker = Maker(folder, KITCHEN)
    run = first_run(maker)
    pieces = {f"piece{n}": maker.video(f"piece{n}", 300) for n in range(120)}
    files = {"Five-minute pieces": maker.store("pieces", pieces)}
    for hours in (1, 10):
        chosen = list(pieces.values())[: 12 * hours]
        steps = [
            (300 * n + start, 300 * n + end, text) for n, (_, own) in enumerate(chosen) for start, end, text in own
        ]
        joined = np.concatenate([values for values, _ in chosen])
        files[f"{hours} h of them joined"] = maker.store(f"joined{hours}", {f"joined{hours}": (joined, steps)})
    for label, file in files.items():
        started = time.process_time()
        events = eventcap.predict(run, maker.cache, file)
        seconds = time.process_time() - started
        scores = localisation_scores(events, [read_annotations(file).videos])
        print(
            f"{label}: recall {scores['recall']:.1f}, precision {scores['precision']:.1f}, {seconds:.1f} s", flush=True
        )

    captioner, random = eventcap.load(run), np.random.default_rng(0)
    blanks = {
        "no steps": [maker.video(f"empty{n}", 300, empty=True)[0] for n in range(10)],
        "a still picture": [np.tile(row, (300, 1)) for row in (np.zeros(DIM), *pieces["piece0"][0][::40])],
        "other footage": [
            4 * Maker(folder, WORKSHOP).video(f"other{n}", 300)[0] + random.normal(size=DIM) for n in range(5)
        ],
    }
    for label, videos in blanks.items():
        print(f"Events in videos of {label}: {[len(captioner.caption({'rows': rows})) for rows in videos]}")


def fine_tune(folder):
    maker, other = Maker(folder, KITCHEN), Maker(folder, WORKSHOP)
    run, new, new_val = first_run(maker), other.corpus("new", 4), other.corpus("new-val", 10)
    maker.report("Before, the first corpus", run, folder / "val.json")
    for name, settings in {"rehearsing": {}, "alone": {"rehearse": False}}.items():
        tuned = maker.train(new, new_val, name, init=run, settings=settings)
        maker.report(f"After ({name}), the first corpus", tuned, folder / "val.json")
        maker.report(f"After ({name}), the new one", tuned, new_val)


def extreme(folder):
    maker = Maker(folder, KITCHEN)
    videos = {f"spoilt{n}": maker.video(f"train{n}", 300) for n in range(20)}
    maker.report("Clean features", first_run(maker), folder / "val.json")
    videos["spoilt3"][0][100:105, 7] = 1e30
    maker.report(
        "With 1e30 in one video",
        maker.train(maker.store("spoilt", videos), folder / "val.json", "spoilt"),
        folder / "val.json",
    )


def nested(folder):
    maker, enclosing = Maker(folder, KITCHEN), ["Make soup", "Prepare salad"]
    val = maker.corpus("nested-val", 10, 200, enclosing=enclosing)
    run = maker.train(maker.corpus("nested", 20, 200, enclosing=enclosing), val, "nested")
    events, found = eventcap.predict(run, maker.cache, val), {True: [], False: []}
    for video in read_annotations(val).videos.values():
        overlaps = tiou(segments_of(video.events)[:, None], segments_of(events[video.id])).max(1, initial=0)
        for event, overlap in zip(video.events, overlaps, strict=True):
            found[event.sentence in enclosing].append(overlap >= 0.7)
    print(
        "Found at tIoU 0.7: {} of {} enclosing steps, {} of {} others".format(
            *(f(found[k]) for k in found for f in (sum, len))
        )
    )


def typed(folder):
    maker = Maker(folder, TYPED)
    val = maker.corpus("typed-val", 5, 150)
    events = eventcap.predict(maker.train(maker.corpus("typed", 10, 150), val, "typed"), maker.cache, val)
    said = [event.sentence for own in events.values() for event in own]
    print(f"{sum(map(TYPED.__contains__, said))} of {len(said)} captions as typed, {len(set(said))} of them distinct")


CASES = {"faint": faint, "long": long, "nested": nested, "typed": typed, "fine-tune": fine_tune, "extreme": extreme}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--keep", type=Path, help="keep the corpora and runs here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            CASES[case](Path(options.keep or scratch, "faint" if case == "faint" else "plain"))
