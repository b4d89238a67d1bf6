"""What both kinds of catalogue do."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from cmspop.tasks.documents import Document, Fields

Mode = Literal["read", "update", "create"]
Revise = Callable[[Fields, Fields | None], Fields]
"""Given a document and its stored version, if any, returns what is to be stored."""

# A word that is searched for is part of one of these fields or of an output's name...
SEARCHED_IN_PART = ("taskname", "description")
# ...or the whole of one of these. Case never matters.
SEARCHED_WHOLE = (
    *("taskid", "pr_id", "run_number", "campaign", "subcampaign", "project", "phys_group", "step_name", "status"),
    *("user_name", "hashtag_list", "phys_category", "ctag", "output_formats", "ticket_id", "trans_home", "trans_path"),
    *("trans_uses", "architecture", "conditions_tags", "geometry_version", "trigger_config", "vo"),
)
CAMPAIGN_FIELDS = ("campaign", "subcampaign")


class Share(NamedTuple):
    """The tasks whose id leaves `remainder` when divided by `parts`, and their outputs."""

    remainder: int
    parts: int

    def holds(self, document: Document) -> bool:
        return document.taskid % self.parts == self.remainder


class Written(NamedTuple):
    fields: Fields
    changed: bool


class Catalogue(Protocol):
    def update(self, documents: list[Document], revise: Revise) -> list[Written]:
        """Store the revised documents, leaving alone those that are the same as before."""

    def due(self, services: Sequence[str], share: Share | None) -> Iterator[Document]:
        """The documents that wait for one of `services`, or are in `share`."""

    def count_incomplete(self) -> int: ...

    def tasks_with(self, field: Literal["taskid", "chain_id"], values: Sequence[int]) -> Iterator[Fields]: ...

    def campaign(self, name: str, fields: Sequence[str]) -> Iterator[Fields]:
        """The tasks of a campaign or subcampaign, and their outputs, in any order and with at least `fields`."""

    def outputs_of(self, taskids: Sequence[int]) -> Iterator[Fields]: ...

    def search(self, words: Sequence[str], limit: int) -> tuple[list[Fields], int]:
        """The newest tasks that have all the words, and how many there are in all."""
