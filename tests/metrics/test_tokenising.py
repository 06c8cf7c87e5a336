import pytest

from eventcap.metrics.tokenising import Text, choose_text, tokenise, tokenise_paragraph


def test_a_caption_is_tokenised_the_official_way_whatever_its_neighbours():
    expected = {
        "She can't stir (yet), it's hot!": "she ca n't stir -lrb- yet -rrb- it 's hot",
        "one\r\ntwo\x0bthree\x0cfour\x85five\u2028six\x00seven": "one two three four five six seven",
        "Un café，noir": "un caf noir",
        "Take plan B.": "take plan b",
        "then go": "then go",
        '<a href="open': "< a href = open",
        'shut"> here': "shut > here",
        "...": "",
        "": "",
    }
    assert tokenise(list(expected), Text.official) == list(expected.values())


def test_other_scripts_keep_their_letters_and_marks():
    sentences = ["Нанесите КРЕМ, потом пудру.", "क्रीम लगाएँ।", "cre\u0300me ||| brûlée"]
    assert tokenise(sentences, Text.unicode) == ["нанесите крем потом пудру", "क्रीम लगाएँ", "crème brûlée"]


def test_scripts_without_spaces_are_split_into_letters_with_their_marks():
    sentences = ["加入200ml水。", "ｶﾞﾗｽを洗う", "เทข้าว", "밥을 붓다"]
    assert tokenise(sentences, Text.unicode) == ["加 入 200ml 水", "ガ ラ ス を 洗 う", "เ ท ข้ า ว", "밥을 붓다"]


def test_paragraphs_keep_letters_only():
    assert tokenise_paragraph(["Add 2 eggs", "Don't stir."], Text.official) == "add eggs don t stir"


@pytest.mark.parametrize(
    ("sentences", "text"),
    [
        (["Нанесите крем"], Text.unicode),
        (["Die Creme mit dem Pinsel gleichmäßig auf die Haut auftragen"] * 10, Text.unicode),
        (["把米倒进锅里再加水"] * 2 + ["Stir the onions into the sauce"] * 20, Text.unicode),
        (["A man walks into a café", "He sits down"], Text.official),
        (["Sauté the onions"] * 10 + ["Stir the onions into the sauce"] * 500, Text.official),
        (["“Stir”，then bake…"], Text.official),
    ],
)
def test_letters_are_kept_only_where_the_corpus_needs_them(sentences, text):
    assert choose_text(sentences) is text
