"""Scoring again and again, without starting Java or aligning a pair of sentences twice."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Self

from eventcap import __version__
from eventcap.core.errors import EventcapError
from eventcap.core.progress import progress
from eventcap.core.records import Predictions
from eventcap.metrics.localisation import THRESHOLDS, References, find_overlaps, scored_videos
from eventcap.metrics.meteor import Meteor
from eventcap.metrics.paragraphs import paragraph_scores
from eventcap.metrics.protocol import NO_MATCH, video_statistics
from eventcap.metrics.scores import Scores, Statistics
from eventcap.metrics.tokenising import Text, choose_text, tokenise, tokenise_paragraph

# METEOR's search grows with the cube of a text's length when words repeat.
MOST_CAPTION_WORDS = 500
MOST_PARAGRAPH_WORDS = 5000
_PREDICTIONS_PER_BATCH = 4000  # bounds the memory


class Scorer:
    """Owns Java and what it has answered. Use it as a context manager, around as many calls as there are."""

    def __init__(self) -> None:
        self._tokens: dict[Text, dict[str, str]] = {text: {} for text in Text}
        self._meteors = {text: Meteor(text) for text in Text}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for meteor in self._meteors.values():
            meteor.close()

    def score(self, predictions: Predictions, references: References, *, paragraph: bool = False) -> Scores:
        """Score every video that has annotated events. Ids must be equal; a video with no predictions scores zero."""
        return self.score_each([predictions], references, paragraph=paragraph)[0]

    def score_each(
        self, systems: Sequence[Predictions], references: References, *, paragraph: bool = False
    ) -> list[Scores]:
        """`score` for several sets of predictions, which are tokenised together."""
        video_ids = scored_videos(references)
        files = [{name: video.events for name, video in videos.items() if video.events} for videos in references]
        systems = [{name: system.get(name, ()) for name in video_ids} for system in systems]
        annotated = _captions(files)
        predicted = _captions(systems)
        text = choose_text(annotated)
        annotated[NO_MATCH] = ""
        tokens = self._tokenise(annotated | predicted, text)
        true_paragraphs = [_paragraphs(file, text) if paragraph else {} for file in files]
        own_paragraphs = [_paragraphs(system, text) if paragraph else {} for system in systems]

        meteor = self._meteors[text]
        meteor.expect(
            {tokens[caption] for caption in annotated}.union(*(file.values() for file in true_paragraphs)),
            {tokens[caption] for caption in predicted}.union(*(system.values() for system in own_paragraphs)),
        )
        return [
            Scores.of(
                video_ids,
                self._statistics(system, references, text),
                _signature(references, video_ids, text),
                paragraph_scores(paragraphs, true_paragraphs, meteor) if paragraph else None,
            )
            for system, paragraphs in zip(systems, own_paragraphs, strict=True)
        ]

    def _tokenise(self, captions: Mapping[str, str], text: Text) -> Mapping[str, str]:
        """Tokens by caption. `captions` gives each one's video, for messages."""
        tokens = self._tokens[text]
        new = [caption for caption in captions if caption not in tokens]
        tokenised = tokenise(new, text)
        _refuse_long(zip(map(captions.__getitem__, new), tokenised, strict=True), MOST_CAPTION_WORDS, "caption")
        tokens.update(zip(new, tokenised, strict=True))
        return tokens

    def _statistics(self, predictions: Predictions, references: References, text: Text) -> Statistics:
        parts = []
        totals = accumulate(1 + len(events) for events in predictions.values())
        batch_of = {name: total // _PREDICTIONS_PER_BATCH for name, total in zip(predictions, totals, strict=True)}
        with progress("Scoring", len(predictions)) as advance:
            for _, batch in groupby(predictions, key=batch_of.get):
                videos = [find_overlaps(predictions, references, video_id) for video_id in batch]
                parts.append(video_statistics(videos, self._tokens[text], self._meteors[text]))
                advance(len(videos))
        return Statistics.joined(parts)


def _captions(sources: Iterable[Predictions]) -> dict[str, str]:
    """Each distinct caption, with a video that has it."""
    return {event.sentence: name for source in sources for name, events in source.items() for event in events}


def _paragraphs(source: Predictions, text: Text) -> dict[str, str]:
    joined = {name: tokenise_paragraph((event.sentence for event in events), text) for name, events in source.items()}
    _refuse_long(joined.items(), MOST_PARAGRAPH_WORDS, "paragraph")
    return joined


def _refuse_long(texts_by_video: Iterable[tuple[str, str]], most: int, what: str) -> None:
    for video_id, words in texts_by_video:
        count = words.count(" ") + 1
        if count > most:
            raise EventcapError(f"Video '{video_id}' has a {what} of {count} words; at most {most} can be scored.")


def _signature(references: References, video_ids: Sequence[str], text: Text) -> str:
    return (
        f"protocol:activitynet-2018|tiou:{','.join(map(str, THRESHOLDS))}|top:all|refs:{len(references)}"
        f"|videos:{len(video_ids)}|text:{text}|meteor:1.5|soda:c|eventcap:{__version__}"
    )
