"""The options of a cmsDriver command line.

argparse would reject the lines that older releases recorded with their quoting lost, and shlex would either reject
them too or join everything between two stray quotes into one word.
"""

import re

NOT_KNOWN = "\N{OBJECT REPLACEMENT CHARACTER}"  # Stands for text that a script computes when it runs.

_FLAGS = frozenset(
    """data dropDescendant dump_python fast gflash hideGen inline_custom inline_eventcontent lazy_download mc no_exec
    no_output repacked runUnscheduled""".split()  # noqa: SIM905
)
_WITH_VALUE = frozenset(
    """beamspot conditions custom_conditions customise customise_commands customise_unsch dasoption dasquery datamix
    datatier dbsquery dirin dirout donotDropOnInput era eventcontent evt_type filein fileout filetype filtername
    geometry harvesting hltProcess inline_object inputCommands inputEventContent io lumiToProcess magField
    nConcurrentIOVs nConcurrentLumis nStreams nThreads number number_out output outputCommands particle_table pileup
    pileup_dasoption pileup_input prefix procModifiers processName profile python_filename relval restoreRNDSeeds
    runsAndWeightsForMC runsScenarioForMC scenario secondfilein step suffix timeoutOutput
    triggerResultsProcess""".split()  # noqa: SIM905
)
_LONG = _FLAGS | _WITH_VALUE
_SHORT = {"-s": "step", "-n": "number", "-o": "number_out"}

# Quotes hold a word together only where they enclose all of it, or all of its value.
_WORD = re.compile(r"""(?:--\w+=|-\w)?(?:'[^']*'|"[^"]*"|\\')++(?!\S)|\S+""")
_NO_QUOTES = str.maketrans("", "", "'\"\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}“”")


def recorded_words(command_line: str) -> list[str]:
    """The words of a line that may have stray quotes, without any quotes."""
    return [word.translate(_NO_QUOTES) for word in _quoted_words(command_line)]


def _quoted_words(command_line: str) -> list[str]:
    return _WORD.findall(re.sub(r"\\\r?\n", "", command_line))


def parse_options(command_line: str) -> dict[str, str]:
    """Each option's last value, by its full name, in the order of their last occurrences. A flag's value is empty."""
    options: dict[str, str] = {}
    awaiting_value = None
    for quoted in _quoted_words(command_line):
        word = quoted.translate(_NO_QUOTES)
        name, value = _as_option(word)
        # A value may start with a dash. But an empty one leaves no trace in an unquoted line, and an option follows.
        if awaiting_value and not (name and (word in _SHORT or quoted.startswith("--"))):
            options[awaiting_value] = word
            awaiting_value = None
        elif name:
            options.pop(name, None)
            options[name] = value or ""
            awaiting_value = name if value is None and name not in _FLAGS else None
    return options


def _as_option(word: str) -> tuple[str | None, str | None]:
    """The option that the word names, if any, and the value attached to it, if any."""
    if word[:2] in _SHORT:
        return _SHORT[word[:2]], word[2:].removeprefix("=") or None
    if not word.startswith("--"):
        return None, None
    typed, equals, value = word[2:].partition("=")
    names = [typed] if typed in _LONG else [name for name in _LONG if name.startswith(typed)]
    return (names[0], value if equals else None) if len(names) == 1 else (None, None)
