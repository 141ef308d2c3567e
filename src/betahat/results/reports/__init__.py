"""Results as documents, which `betahat.tables` shows in any format and language."""
