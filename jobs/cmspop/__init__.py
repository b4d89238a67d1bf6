"""Dataset popularity for the CMS experiment: everything that computes, and the `cmspop` command."""
