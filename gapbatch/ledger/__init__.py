"""The gap ledger: which missing bars are still worth asking the provider for."""
