"""Every daily pipeline."""

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.traces.pipeline import TRACES

PIPELINES = (POPULARITY, PHEDEX, DBS_CONDOR, TRACES)
