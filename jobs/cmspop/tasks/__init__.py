"""A searchable catalogue of production tasks and their output datasets."""
