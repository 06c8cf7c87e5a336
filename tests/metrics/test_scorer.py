from dataclasses import replace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap import Event, EventcapError
from eventcap.core.records import Video
from eventcap.metrics import localisation
from eventcap.metrics import scorer as scorer_module
from eventcap.metrics.scorer import Scorer
from eventcap.metrics.uncertainty import compare, intervals

SENTENCES = [
    "Apply foundation on the face with a brush.",
    "Put some powder on the under-eye area",
    "Draw the brows with pencil B.",
    "blend it ||| with a sponge",
    "blend it\nwith a\r\nsponge",
    "SCORE ||| see http://example.com/a|||b",
    "Stir the sauce well",
    "?!",
]


def events(least_length=0, **sizes):
    def event(start, length, sentence):
        return Event(start, start + length, sentence)

    return st.lists(
        st.builds(event, st.integers(0, 8), st.integers(least_length, 9), st.sampled_from(SENTENCES)), **sizes
    )


def annotated(events_by_video):
    return {v: Video(v, None, tuple(own)) for v, own in events_by_video.items()}


def in_a_row(*sentences):
    return [Event(index, index + 1, sentence) for index, sentence in enumerate(sentences)]


ids = st.sampled_from("abcd")
predictions = st.dictionaries(ids, events(max_size=4))
files = st.lists(
    st.dictionaries(ids, events(min_size=1, max_size=4), min_size=1).map(annotated), min_size=1, max_size=2
)


@pytest.fixture(scope="module")
def scorer():
    with Scorer() as scorer:
        for sentence in ("first", "second"):
            scorer.score({"a": in_a_row(sentence)}, [annotated({"a": in_a_row(*SENTENCES)})])
        yield scorer


@given(predictions, files)
def test_the_order_of_videos_changes_nothing(scorer, predictions, files):
    def backwards(mapping):
        return dict(reversed(mapping.items()))

    assert scorer.score(predictions, files) == scorer.score(backwards(predictions), [backwards(f) for f in files])


@given(st.dictionaries(ids, events(least_length=1, min_size=1, max_size=5), min_size=1))
def test_perfect_predictions_have_full_precision_and_recall(scorer, events_by_video):
    scores = scorer.score(events_by_video, [annotated(events_by_video)])
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((100, 100, 100))


@given(predictions, files, ids)
def test_dropping_a_videos_predictions_never_raises_a_score(scorer, predictions, files, dropped):
    fewer = {v: own for v, own in predictions.items() if v != dropped}
    before, without, emptied = scorer.score_each([predictions, fewer, fewer | {dropped: []}], files)
    assert without == emptied
    assert all(0 <= without[name] <= before[name] + 1e-9 for name in before)


def test_a_video_scores_the_same_alone_as_in_any_batch(scorer, monkeypatch):
    true = {str(n): in_a_row(*SENTENCES[n:]) for n in range(6)}
    own = {str(n): in_a_row(*SENTENCES[n::2]) for n in range(5)}
    monkeypatch.setattr(scorer_module, "_PREDICTIONS_PER_BATCH", 8)
    together = scorer.score(own, [annotated(true)])
    for v, values in together.per_video.items():
        alone = scorer.score(own, [annotated({v: true[v]})])
        assert values == pytest.approx({**alone, "predicted_events": len(own.get(v, [])), "true_events": len(true[v])})
    assert localisation.localisation_scores(own, [annotated(true)])["f1"] == pytest.approx(together.f1)


def test_bars_and_line_breaks_shift_no_other_score(scorer):
    true = {str(n): in_a_row(sentence) for n, sentence in enumerate(SENTENCES[:-1])}
    scores = scorer.score(true, [annotated(true)])
    assert [values["meteor"] for values in scores.per_video.values()] == pytest.approx([100] * len(true))


def test_new_predictions_reuse_the_running_java(scorer):
    references = [annotated({"a": in_a_row("Stir the sauce well")})]
    scorer.score({"a": in_a_row("stir a pot")}, references)
    running = psutil.Process().children()
    assert scorer.score({"a": in_a_row("stir this sauce")}, references).meteor > 0
    assert psutil.Process().children() == running


def test_another_script_gets_real_scores(scorer):
    true = {"a": in_a_row("Нанесите крем на лицо кистью", "चेहरे पर क्रीम ब्रश से लगाएँ")}
    wrong = {"a": in_a_row("Подведите глаза чёрным карандашом", "होंठों को रंगें")}
    right, unrelated = scorer.score_each([true, wrong], [annotated(true)], paragraph=True)
    assert dict(right) == pytest.approx(dict.fromkeys(right, 100) | {"cider": 1000})
    assert (right.paragraph["meteor"], unrelated.paragraph["meteor"]) == pytest.approx((100, 0))
    assert (unrelated.meteor, unrelated.rouge_l, unrelated.cider, unrelated.soda_c) == (0, 0, 0, 0)
    assert "text:unicode-words" in right.signature


@pytest.mark.parametrize(("sentences", "what"), [(["a " * 501], "caption of 501"), (["a " * 100] * 51, "paragraph")])
def test_overlong_text_is_refused(scorer, sentences, what):
    with pytest.raises(EventcapError, match=f"'long' has a {what}"):
        scorer.score({"long": in_a_row(*sentences)}, [annotated({"long": in_a_row("?!")})], paragraph=True)


def test_intervals_and_paired_comparison(scorer):
    true = {f"{n:03}": in_a_row(SENTENCES[0]) for n in range(100)}
    half, nearly_half = (dict(list(true.items())[:count]) for count in (50, 42))
    scores, other = scorer.score_each([half, nearly_half], [annotated(true)])
    assert intervals(scores)["recall"] == pytest.approx((40.2, 59.8), abs=1)  # 50 ± 1.96 × √(50 × 50 / 100)

    # Each lies inside the other's interval, but no video is worse, and only pairing shows that.
    found = compare(scores, other)["recall"]
    assert found.difference == pytest.approx(8) and found.interval[0] > 0 and found.p_value < 0.01
    assert (compare(scores, scores)["soda_c"].interval, compare(scores, scores)["soda_c"].p_value) == ((0, 0), 1)
    with pytest.raises(ValueError, match="same videos"):
        compare(scores, replace(other, video_ids=other.video_ids[1:]))


def test_every_score_counts_the_events_past_the_first_thousand(scorer):
    true = in_a_row(*[SENTENCES[0]] * 1500)
    own = in_a_row(*[SENTENCES[0]] * 1000, *["?!"] * 500)
    scores = scorer.score({"a": own}, [annotated({"a": true})])
    assert (scores.recall, scores.rouge_l, scores.soda_c) == pytest.approx((100, 200 / 3, 200 / 3))


@pytest.mark.parametrize(
    ("true", "near"),
    [
        ("把米倒进锅里再加水", "把米倒进碗里"),
        ("米を鍋に入れて水を加える", "米をボウルに入れる"),
        ("เทข้าวลงในหม้อ", "เทข้าวลงในชาม"),
    ],
)
def test_text_without_spaces_gets_credit_for_a_near_miss(scorer, true, near):
    systems = [{"a": in_a_row(sentence)} for sentence in (true, near, "不知道")]
    exact, close, wrong = scorer.score_each(systems, [annotated({"a": in_a_row(true)})])
    for name in ("meteor", "rouge_l", "soda_c"):
        assert exact[name] == pytest.approx(100) and 15 < close[name] < 90 and wrong[name] == 0
