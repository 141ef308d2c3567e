"""What a table holds, column by column, before any model."""
