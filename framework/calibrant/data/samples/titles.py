"""What the title of a column says that it holds: samples, times or batches."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_a-zA-Z]+")
_NUMBERED = {"id", "no", "nr", "number", "num", "name", "code", "label"}

_SAMPLE = {"specimen", "sample", "subject", "individual", "animal", "patient", "probe", "muestra", "amostra"}
_SAMPLE_IN_CHINESE = re.compile(r"(样品|样本|试样)(编号|号|名称|名)?")

_DATE = {"date", "datetime", "timestamp", "datum", "fecha"}
_TIME = {"time", "day", "zeit", "uhrzeit", "hora", "heure"}
_OF_A_SCAN = {"scan", "scanned", "measurement", "measured", "acquisition", "acquired", "recorded", "created"}
_OF_A_SAMPLE = {"sample", "sampling", "sampled", "analysis", "analysed", "analyzed", "test", "run"}
_LINKING = {"of", "on", "at", "and", "stamp", "local", "utc", "dd", "mm", "yy", "yyyy", "hh", "ss"}
_TIME_IN_CHINESE = re.compile(r"(扫描|测量|采集|检测|测试|分析|采样|取样)?(日期|时间|日期时间)")

_BATCH = {"batch", "lot", "year", "season", "harvest", "campaign", "session", "day", "cube", "tray", "plate"}
_OF_A_BATCH = {"crop", "production", "date", "of", *_NUMBERED, *_OF_A_SCAN, *_OF_A_SAMPLE}
_BATCH_IN_CHINESE = re.compile(r"(生产|收获|样品)?(批次号?|批号|年份|年度|托盘号?)")


def _words(title: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(title)}


def _is_made_of(title: str, key_words: set[str], other_words: set[str], in_chinese: re.Pattern[str]) -> bool:
    """Whether a title has one of the `key_words`, and beside those only `other_words`."""
    words = _words(title)
    return bool(
        (words & key_words and words <= key_words | other_words) or in_chinese.fullmatch(title.strip())
    )


def names_samples(title: str) -> bool:
    """Whether a title names samples, as `specimen`, `sample_id` and `样品编号` do, but not `sample type`."""
    return _is_made_of(title, _SAMPLE, _NUMBERED, _SAMPLE_IN_CHINESE)


def names_times(title: str) -> bool:
    """Whether a title is like `Date` or `scan time`, and not like `expiry date` or `integration time`.

    Args:
        title: the title of a column.

    Returns:
        True if the column says when a sample was taken or measured.
    """
    return _is_made_of(title, _DATE | _TIME | _OF_A_SCAN, _OF_A_SAMPLE | _LINKING, _TIME_IN_CHINESE)


def names_dates(title: str) -> bool:
    """Whether even a bare number, such as 250131, is a date under this title."""
    return bool(_words(title) & _DATE) or "日期" in title


def names_batches(title: str) -> bool:
    """Whether a title is like `lot` or `harvest year`. A variety or a site recurs, so it is not a batch."""
    return _is_made_of(title, _BATCH, _OF_A_BATCH, _BATCH_IN_CHINESE)
