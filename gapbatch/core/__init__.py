"""What every other package stands on: errors, vocabulary, schemas, settings, time, intervals."""
