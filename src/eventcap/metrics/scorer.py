"""Scoring again and again, without starting Java or aligning a pair of sentences twice."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from eventcap import __version__
from eventcap.core.errors import EventcapError
from eventcap.core.progress import progress
from eventcap.core.records import Event, Predictions
from eventcap.metrics.localisation import MOST_PREDICTIONS, THRESHOLDS, References, find_overlaps, scored_videos
from eventcap.metrics.meteor import Meteor
from eventcap.metrics.paragraphs import annotated_paragraphs, paragraph_scores, predicted_paragraphs
from eventcap.metrics.protocol import NO_MATCH, video_statistics
from eventcap.metrics.scores import Scores, Statistics
from eventcap.metrics.tokenising import Text, choose_text, tokenise

# METEOR's search grows with the cube of a text's length when words repeat.
MOST_CAPTION_WORDS = 500
MOST_PARAGRAPH_WORDS = 5000
_MOST_REMEMBERED_PAIRS = 500_000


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
        annotated = _captions({v: video.events for v, video in videos.items()} for videos in references)
        predicted = _captions({v: system.get(v, ()) for v in video_ids} for system in systems)
        text = choose_text(annotated)
        annotated[NO_MATCH] = ""
        tokens = self._tokenise(annotated | predicted, text)

        true_paragraphs = annotated_paragraphs(references, video_ids, text) if paragraph else []
        own_paragraphs = [predicted_paragraphs(system, video_ids, text) if paragraph else [] for system in systems]
        for video_id, choices, *own in zip(video_ids, true_paragraphs, *own_paragraphs, strict=paragraph):
            _refuse_long(((video_id, words) for words in (*choices, *own)), MOST_PARAGRAPH_WORDS, "paragraph")

        meteor = self._meteors[text]
        meteor.expect(
            {tokens[caption] for caption in annotated}.union(*true_paragraphs),
            {tokens[caption] for caption in predicted}.union(*own_paragraphs),
        )
        signature = _signature(references, video_ids, text)
        return [
            Scores.of(
                video_ids,
                self._statistics(system, references, video_ids, text),
                signature,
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

    def _statistics(
        self, predictions: Predictions, references: References, video_ids: Sequence[str], text: Text
    ) -> Statistics:
        meteor, parts = self._meteors[text], []
        with progress("Scoring", len(video_ids)) as advance:
            for overlaps in find_overlaps(predictions, references, video_ids):
                if len(meteor) > _MOST_REMEMBERED_PAIRS:
                    meteor.forget_pairs()
                parts.append(video_statistics(overlaps, self._tokens[text], meteor))
                advance(len(overlaps.predicted_counts))
        return Statistics.joined(parts)


def _captions(sources: Iterable[Mapping[str, Sequence[Event]]]) -> dict[str, str]:
    """Each distinct caption, with a video that has it."""
    return {event.sentence: v for source in sources for v, events in source.items() for event in events}


def _refuse_long(texts_by_video: Iterable[tuple[str, str]], most: int, what: str) -> None:
    for video_id, words in texts_by_video:
        if (count := words.count(" ") + 1) > most:
            raise EventcapError(f"Video '{video_id}' has a {what} of {count} words; at most {most} can be scored.")


def _signature(references: References, video_ids: Sequence[str], text: Text) -> str:
    settings = {
        "protocol": "activitynet-2018",
        "tiou": ",".join(map(str, THRESHOLDS)),
        "top": MOST_PREDICTIONS,
        "refs": len(references),
        "videos": len(video_ids),
        "text": text,
        "meteor": "1.5",
        "soda": "c",
        "eventcap": __version__,
    }
    return "|".join(f"{name}:{value}" for name, value in settings.items())
