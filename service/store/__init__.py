"""SQLAlchemy tables and queries. Every query takes the connection of a transaction that its caller owns."""
