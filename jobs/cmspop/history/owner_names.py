"""The kinds of owner, as CMS's no-access monitor has them. Quick to import."""

ACCOUNTS = {
    "DM policies": ["transfer_ops"],
    "Production": ["wma_prod", "wmcore_transferor", "wmcore_output", "wmcore_pileup", "tier0_prod"],
    "Crab": ["crab_input"],
}
CRAB_ACTIVITY = "Analysis TapeRecall"
CATEGORIES = (*ACCOUNTS, "Local", "User")
