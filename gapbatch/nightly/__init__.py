"""The nightly batch: incremental runs into a store, and bounded recovery from its ledger."""
