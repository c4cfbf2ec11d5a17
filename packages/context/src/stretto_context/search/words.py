"""Text to search terms: stemmed words, or pairs of characters in scripts that put no space between words."""

from __future__ import annotations

import re
import threading
import unicodedata
from collections.abc import Iterable
from functools import cache

from stretto_protocols import ConfigError, did_you_mean

# Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose words take their particles with them.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out the vowel signs of Indic scripts.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_PLAIN_WORD = re.compile(r"[a-z0-9]+(?:'(?:s|t|d|m|re|ve|ll)\b)?")
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[{_INDIC}])+(?:'(?:s|t|d|m|re|ve|ll)\b)?")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
# Accents, and the vowel points of Hebrew and Arabic: people type queries without them.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f]")
_SCRIPTS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_CACHED_WORDS = 200_000

_STOP_WORDS = """
a about above after again all also am an and any are aren't as at be because been before being below between
both but by can can't cannot could couldn't did didn't do does doesn't doing don't down during each few for
from further had hadn't has hasn't have haven't having he her here hers herself him himself his how i if in
into is isn't it its itself just let me more most my myself no nor not of off on once only or other our ours
ourselves out over own same she should shouldn't so some such than that the their theirs them themselves then
there these they this those through to too under until up very was wasn't we were weren't what when where
which while who whom whose why with won't would wouldn't you your yours yourself yourselves
"""

# A stemmer cannot know that the answer to "what did she buy?" says "bought".
_IRREGULAR = """
become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
child:children choose:chose,chosen come:came draw:drew,drawn drink:drank,drunk drive:drove,driven
eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown foot:feet
forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown
hear:heard hide:hid,hidden hold:held keep:kept know:knew,known lead:led learn:learnt leave:left lend:lent
lose:lost make:made man:men mean:meant meet:met pay:paid ride:rode,ridden run:ran say:said see:saw,seen
sell:sold send:sent shoot:shot sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood
steal:stole,stolen swim:swam,swum take:took,taken teach:taught tell:told think:thought throw:threw,thrown
tooth:teeth understand:understood wake:woke,woken wear:wore,worn win:won woman:women write:wrote,written
"""
_BASE_FORMS = {
    form: entry.partition(":")[0]
    for entry in _IRREGULAR.split()
    for form in entry.partition(":")[2].split(",")
}


class Analyzer(dict[str, tuple[str, ...]]):
    """Finds a text's terms. As a dict, it remembers those of each word that it has seen.

    `language` picks the stemmer for the Latin script; Cyrillic, Greek, Arabic and Devanagari have their own.
    """

    def __init__(self, language: str = "english", stop_words: Iterable[str] | None = None) -> None:
        import Stemmer  # type: ignore[import-not-found]

        if language not in Stemmer.algorithms():
            raise ConfigError(f"No stemmer for '{language}'. {did_you_mean(language, Stemmer.algorithms())}")
        self._language = language
        self._stemmer = cache(Stemmer.Stemmer)
        self._lock = threading.Lock()  # a stemmer holds its word in a buffer
        if stop_words is None:
            stop_words = _STOP_WORDS.split() if language == "english" else ()
        self._stop_words = frozenset(word.casefold() for word in stop_words)

    def terms(self, text: str) -> list[str]:
        return [term for word in words_of(text) for term in self[word]]

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        terms = self._analyse(word)
        if len(word) <= 40:
            self[word] = terms
        return terms

    def _analyse(self, word: str) -> tuple[str, ...]:
        if _IS_UNSPACED(word):
            # One Han character or Hangul syllable can be a word; one kana or Thai letter cannot.
            singles = [letter for letter in word if letter >= "\u3400"]
            return (*singles, *[word[at : at + 2] for at in range(len(word) - 1)])
        if word in self._stop_words:
            return ()
        word = word.partition("'")[0]
        if word in self._stop_words:
            return ()
        language = self._language
        if not word.isascii():
            language = _SCRIPTS.get(unicodedata.name(word[0], "").partition(" ")[0], language)
            if language == "russian" and self._language == "serbian":
                language = self._language
        if language == "english":
            word = _BASE_FORMS.get(word) or _unaccented(word)
        with self._lock:
            return (_unaccented(self._stemmer(language).stemWord(word)),)


def words_of(text: str) -> list[str]:
    """Every word in lower case, with nothing left out or stemmed."""
    if text.isascii():
        return _PLAIN_WORD.findall(text.lower())
    # What is left of accents after composing would split a word.
    return _WORD.findall(_ACCENTS.sub("", unicodedata.normalize("NFKC", text).casefold().replace("’", "'")))


def _unaccented(word: str) -> str:
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))


@cache
def shared_analyzer(language: str = "english") -> Analyzer:
    return Analyzer(language)
