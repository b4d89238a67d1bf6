"""Finding the calls of one program in a shell script, which is read and never run.

Variables, `for` loops and functions are followed as far as the text itself tells their values.
"""

import logging
import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from pathlib import PurePosixPath

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from cmspop.condor.driver_options import NOT_KNOWN, recorded_words

log = logging.getLogger(__name__)

# Commands that run their arguments or their input. Any other command that names the program only mentions it.
_LAUNCHER = re.compile(
    r"python[\d.]*|(ba|z|k|da|t?c)?sh|time|timeout|nohup|nice|env|exec|eval|command|stdbuf|sudo|srun|ssh"
    r"|singularity|apptainer|docker|podman|cmssw-\w+"
)
_SHELL_HEADER = re.compile(r"\s*#!.*sh\b")
_CONDITION = re.compile(rb"(\|\||\]\s*&&)[\s\\]*(export\s+)?$")  # What `a || X=1` and `[ a ] && X=1` have before X.
_WORD_BREAK = "\0"
_VARIABLE = re.compile(r"\$(?:\{(\w+|[@*])(?:\[[@*]\])?(?::?[-=]([^}$]*))?\}|(\w+|[@*]))")


@dataclass(frozen=True)
class Call:
    arguments: list[str]  # NOT_KNOWN stands for any text that only a run of the script would tell.


@dataclass(frozen=True)
class Branches:
    """The calls in each branch of an `if` or a `case` that has any. Only one of these branches runs."""

    branches: list[list["Call | Branches"]]


def is_script(text: str) -> bool:
    return bool(_SHELL_HEADER.match(text))


def find_calls(script: str, program: str) -> list[Call | Branches]:
    """In the order in which they would run."""
    return _Reader(program).read(script.removeprefix("\ufeff").replace("\r\n", "\n").replace("\0", ""))


def _parse(script: str) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(f"{script}\n".encode(errors="replace")).root_node


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


@dataclass
class _Reader:
    program: str
    variables: dict[str, str] = field(default_factory=dict)  # An array's items are joined by _WORD_BREAK.
    functions: dict[str, Node] = field(default_factory=dict)
    # Context is read from the source, because the parser finds a node's parent or sibling by a search from the root.
    source: bytes = b""
    late_arguments: dict[Node, list[Node]] = field(default_factory=dict)

    def read(self, script: str) -> list[Call | Branches]:
        if (root := _parse(script)).has_error:
            own_lines = rf"(?m)^[ \t]*(?:\S*/)?{re.escape(self.program)}\s(?:.*\\\n)*.*"
            if (root := _parse(re.sub(own_lines, _with_quotes_restored, script))).has_error:
                log.warning("part of the script is not valid bash, so a call of %s may be misread", self.program)
        self.source = b" " * root.start_byte + (root.text or b"")
        return self._calls([root] if root.has_error else list(takewhile(_is_not_exit, root.named_children)))

    def _calls(self, nodes: list[Node]) -> list[Call | Branches]:
        calls: list[Call | Branches] = []
        waiting = nodes[::-1]
        while waiting:
            match (node := waiting.pop()).type:
                case "command":
                    calls += self._calls(node.named_children) + self._command(self._words_of_command(node))
                case "variable_assignment":
                    calls += self._calls(node.named_children)
                    self._assign(node)
                case "function_definition":
                    self.functions[_text(node.child_by_field_name("name"))] = node
                case "if_statement" | "case_statement":
                    calls += self._branches(node)
                case "for_statement":
                    for value in self._words(node.children_by_field_name("value")) or [NOT_KNOWN]:
                        self.variables[_text(node.child_by_field_name("variable"))] = value
                        calls += self._calls(node.children_by_field_name("body"))
                case "redirected_statement":
                    self._note_late_arguments(node)
                    waiting += reversed(node.named_children)
                case "heredoc_redirect":
                    calls += self._here_document(node) + self._calls(node.named_children)
                case _:
                    waiting += reversed(node.named_children)
        return calls

    def _command(self, words: list[str]) -> list[Call | Branches]:
        if words and words[0] in self.functions:
            return self._function(words[0], words[1:])
        names = [PurePosixPath(word).name for word in words]
        starts = [index for index, name in enumerate(names) if name == self.program]
        if not words or not (names[0] == self.program or _LAUNCHER.fullmatch(names[0])):
            if starts and names[0] not in ("echo", "printf") and len(words) > starts[0] + 2:
                log.warning("`%s ... %s` is not counted, as it is not known to run it", words[0], self.program)
            return []
        if starts:
            return [Call(words[start + 1 : end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]
        # As in `bash -c "..."` and `eval "..."`.
        return [call for word in words[1:] if re.search(r"\s", word) for call in self._inner_script(word)]

    def _inner_script(self, script: str) -> list[Call | Branches]:
        return _Reader(self.program, dict(self.variables)).read(script) if self.program in script else []

    def _function(self, name: str, arguments: list[str]) -> list[Call | Branches]:
        outer = {key: self.variables.pop(key) for key in list(self.variables) if _is_positional(key)}
        self.variables |= {str(number): value for number, value in enumerate(arguments, 1)}
        self.variables["@"] = _WORD_BREAK.join(arguments)
        definition = self.functions.pop(name)  # While it is out of the table, it cannot call itself for ever.
        calls = self._calls(definition.children_by_field_name("body"))
        self.functions[name] = definition
        self.variables = {key: value for key, value in self.variables.items() if not _is_positional(key)} | outer
        return calls

    def _branches(self, node: Node) -> list[Call | Branches]:
        condition = node.children_by_field_name("condition")
        clauses = [child for child in node.children if child.type in ("elif_clause", "else_clause", "case_item")]
        first = [child for child in node.named_children if child not in (*condition, *clauses)]
        calls, before = self._calls(condition), self.variables
        branches, outcomes = [], [] if clauses and clauses[-1].type == "else_clause" else [before]
        for branch in [first, *([clause] for clause in clauses)]:
            self.variables = dict(before)
            branches.append(self._calls(branch))
            outcomes.append(self.variables)
        # A variable keeps a value only if every branch leaves it with that value.
        self.variables = {
            name: value if all(other.get(name) == value for other in outcomes) else NOT_KNOWN
            for outcome in outcomes
            for name, value in outcome.items()
        }
        return [*calls, Branches(list(filter(None, branches)))] if any(branches) else calls

    def _here_document(self, redirect: Node) -> list[Call | Branches]:
        """It counts if it is fed to a shell or is itself a script, as when a job writes one to run in a container."""
        start = self.source.rfind(b"\n", 0, redirect.start_byte) + 1
        line = self.source[start : self.source.find(b"\n", start)].decode(errors="replace")
        script = "".join(_text(child) for child in redirect.children if child.type == "heredoc_body")
        is_run = any(_LAUNCHER.fullmatch(PurePosixPath(word).name) or word.endswith(".sh") for word in line.split())
        if not (is_run or is_script(script)):
            return []
        if not re.search(r"""<<-?\s*['"\\]""", line):
            script = re.sub(r"\\([$`\\])", r"\1", script)
        return self._inner_script(script)

    def _assign(self, node: Node) -> None:
        name, value = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
        is_array = value is not None and value.type == "array"
        if value is None:
            text = ""
        elif is_array:
            text = _WORD_BREAK.join(self._words(value.named_children))
        else:
            text = self._expand(value, is_quoted=True).replace(_WORD_BREAK, " ")
        if any(child.type == "+=" for child in node.children):
            text = self.variables.get(name, "") + _WORD_BREAK * is_array + text
        is_conditional = _CONDITION.search(self.source, max(0, node.start_byte - 80), node.start_byte)
        self.variables[name] = NOT_KNOWN if is_conditional and text != self.variables.get(name) else text

    def _note_late_arguments(self, statement: Node) -> None:
        """The grammar takes the arguments that follow `> FILE` for further files."""
        command = statement.named_children[0]
        while command.type in ("list", "pipeline"):
            command = command.named_children[-1]
        redirects = statement.children_by_field_name("redirect")
        self.late_arguments[command] = [
            word for redirect in redirects for word in redirect.children_by_field_name("destination")[1:]
        ]

    def _words_of_command(self, node: Node) -> list[str]:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        return self._words(parts + self.late_arguments.get(node, []))

    def _words(self, nodes: list[Node]) -> list[str]:
        pieces = []
        for before, node in pairwise([*nodes[:1], *nodes]):
            # The grammar ends a word at a backslash and line feed, and the shell does not.
            is_continued = self.source[before.end_byte : node.start_byte] == b"\\\n"
            pieces += ["" if is_continued else _WORD_BREAK, self._expand(node, is_quoted=False)]
        return [word for word in "".join(pieces).split(_WORD_BREAK) if word]

    def _expand(self, node: Node, is_quoted: bool) -> str:
        match node.type:
            case "raw_string" | "ansi_c_string":
                return _text(node).removeprefix("$")[1:-1]
            case "string":
                return self._expand_string(node)
            case "concatenation" | "command_name":
                return "".join(self._expand(child, is_quoted) for child in node.children)
            case "simple_expansion" | "expansion":
                value = self._value_of(_text(node).strip())
                return value if is_quoted else re.sub(r"\s+", _WORD_BREAK, value)
            case "command_substitution" | "arithmetic_expansion" | "process_substitution":
                return NOT_KNOWN
            case "comment":
                return ""
        return re.sub(r"\\(.)", r"\1", _text(node).replace("\\\n", ""))

    def _expand_string(self, node: Node) -> str:
        """By position, because the grammar gives line ends between the parts of a string to no part."""
        source, pieces, position = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                start = child.start_byte - node.start_byte + len(_text(child)) - len(_text(child).lstrip())
                pieces += [_unescaped(source[position:start]), self._expand(child, is_quoted=True)]
                position = child.end_byte - node.start_byte
        return "".join([*pieces, _unescaped(source[position:-1])])

    def _value_of(self, expansion: str) -> str:
        if not (parts := _VARIABLE.fullmatch(expansion)):
            return NOT_KNOWN
        # A default, as in ${STEPS:-GEN}, is what a run with no arguments would use.
        default = NOT_KNOWN if parts[2] is None else parts[2].strip("'\"")
        return self.variables.get((parts[1] or parts[3]).replace("*", "@"), default)


def _is_not_exit(statement: Node) -> bool:
    return statement.type != "command" or _text(statement.child_by_field_name("name")) != "exit"


def _is_positional(name: str) -> bool:
    return name.isdigit() or name == "@"


def _unescaped(inside_quotes: bytes) -> str:
    return re.sub(r'\\\n|\\([$`"\\])', r"\1", inside_quotes.decode(errors="replace"))


def _with_quotes_restored(line: re.Match[str]) -> str:
    """A command copied from a configuration's header may have lost its quotes, and is then no valid shell."""
    if not _parse(line[0]).has_error:
        return line[0]
    command, *rest = re.split(r"(\s(?:&&|\|\|?|;|\d?>)\s)", line[0], maxsplit=1)
    return shlex.join(recorded_words(command)) + "".join(rest)
