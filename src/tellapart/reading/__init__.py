"""Reading what users bring: studies, designs and data."""
