"""The FairFundus service: predictions, their store, and fairness audits."""
