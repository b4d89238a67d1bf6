"""The `outputs` section of the settings file."""

from cmspop.settings.base import Section


class OutputsSettings(Section, frozen=True):
    pass
