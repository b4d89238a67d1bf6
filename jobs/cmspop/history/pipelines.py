"""Every daily pipeline."""

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY

PIPELINES = (POPULARITY, PHEDEX, DBS_CONDOR)
