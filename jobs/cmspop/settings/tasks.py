"""The `tasks` section of the settings file."""

from cmspop.settings.base import Section


class TasksSettings(Section, frozen=True):
    pass
