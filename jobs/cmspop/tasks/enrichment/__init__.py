"""The services that add to what the database says: Rucio, AMI and the job archive."""
