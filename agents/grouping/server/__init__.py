"""The server: it classifies volunteers, appoints deputies, lends them tasks and accepts their results."""
