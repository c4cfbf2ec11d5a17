"""Words: counting them, matching them across inflections, and telling those that turn a meaning."""

from __future__ import annotations

import re
import unicodedata

#: A run of letters and digits, or one other visible character.
tokens_of = re.compile(r"[^\W_]+|\S").findall

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: their words are matched by pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out the vowel signs of Indic scripts.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_has_other_script = re.compile(f"[{_UNSPACED}{_INDIC}]").search
_any_script_words = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)").findall
_ACCENTS = re.compile("[\u0300-\u036f]")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|ings?|ions?|ers?|ors?|ies|ied|ed|e[sn]|ly|[ao]s|(?<!s)s|[aeoy])$")
_CACHED_WORDS = 100_000


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = word_set("""
a about after all also am an and any are as at be because been before being between both but by can could d
did do does during each for from had has have he her here him his how i if in into is it its just ll m many
me more most much my no nor not of on only or other our out over re s she should so some such t than that the
their them then there these they this those through to too under until up us ve very was we were what when
where which while who whom whose why will with would you your
der das den dem des ein eine und ist von zu mit für auf im wer wie wann el la los las un una y es de del en
que por para con se al qué le les une et est du au dans pour qui il di che o os da em um и в на с что как
""")

_IRREGULAR = """
become:became begin:began,begun build:built buy:bought child:children choose:chose,chosen come:came
die:died,dies,death,dead fight:fought find:found give:gave,given go:went,gone,goes grow:grew,grown hold:held
keep:kept know:knew,known lead:led leave:left lose:lost make:made man:men mean:meant meet:met pay:paid run:ran
say:said see:saw,seen sell:sold send:sent sing:sang,sung speak:spoke,spoken spend:spent take:took,taken
teach:taught tell:told think:thought use:used,using win:won woman:women write:wrote,written 1:one,first,1st
2:two,second,2nd 3:three,third,3rd 4:four,fourth,4th 5:five,fifth,5th 6:six,sixth,6th 7:seven,seventh,7th
8:eight,eighth,8th 9:nine,ninth,9th 10:ten,tenth,10th
"""
_BASE_FORMS = {
    form: base
    for base, _, forms in (entry.partition(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}

#: Terms that stand for a kind of word. None can be the stem of a real one.
NOT, IF = "<not>", "<if>"
_NEGATIONS = word_set("""
no not never none nothing nobody nowhere neither nor cannot t dont doesnt didnt cant wont isnt without
false untrue denied denies deny refused forbidden prohibited avoid
nicht kein keine keinen keinem keiner nie niemals ohne ne pas jamais aucun aucune sans nunca ningún ninguna
sin jamás não nem sem non mai senza niet geen nooit inte ikke ej nu değil yok không tidak jangan bukan
не нет ни нельзя запрещено никогда без ні δεν μην όχι لا لم لن ليس לא אין אל नहीं मत न
""")
_CONDITIONS = word_set("""
if unless except provided assuming whether otherwise wenn falls sofern außer si sauf salvo excepto
если кроме إذا अगर यदि
""")
_unspaced_negation = re.compile(
    "[不没沒未勿别別禁無无非]|ない|いけ[なま]|ません|않|없|못|마세요|마십|ไม่|อย่า|ห้าม"
).search
_unspaced_condition = re.compile("如果|除非|若|只有|なら|場合|たら|경우|ถ้า|หาก").search


class _Stems(dict[str, str]):
    """Each word's term, or "" for punctuation and words that carry no subject."""

    def __missing__(self, word: str) -> str:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        term = _stem(word.casefold())
        if len(word) <= 40:
            self[word] = term
        return term


def _stem(word: str) -> str:
    if word in _NEGATIONS:
        return NOT
    if word in _CONDITIONS:
        return IF
    if word in FUNCTION_WORDS or not word[0].isalnum():
        return ""
    word = _BASE_FORMS.get(word, word)
    if word.isascii():
        return _SUFFIX.sub("", word)[:6] if word.isalpha() else word
    if any(map(str.isdigit, word)):
        return word
    # The start of a word is a fair stem in most languages that inflect at the end.
    word = _ACCENTS.sub("", unicodedata.normalize("NFD", word)).removeprefix("ال")
    return _SUFFIX.sub("", word)[:6] if word.isascii() else word[:5]


stem = _Stems().__getitem__


def terms_of(text: str, tokens: list[str] | None = None) -> list[str]:
    """The terms of a text in order, with `NOT` and `IF` for negations and conditions."""
    if text.isascii() or not _has_other_script(text):
        return list(filter(None, map(stem, tokens_of(text) if tokens is None else tokens)))
    terms: list[str] = []
    for run, word in _any_script_words(text):
        if run:
            terms += [run[at : at + 2] for at in range(len(run) - 1)] or [run]
        elif term := stem(word):
            terms.append(term)
    if _unspaced_negation(text):
        terms.append(NOT)
    if _unspaced_condition(text):
        terms.append(IF)
    return terms
