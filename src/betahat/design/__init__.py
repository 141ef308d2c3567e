"""From terms and what they learned to a block's numeric columns and factor codes."""
