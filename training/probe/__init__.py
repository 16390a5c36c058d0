"""The paper's linear probe: batch norm and one linear layer on frozen features, trained by LARS."""
