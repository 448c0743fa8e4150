"""Writers: our sample file, and the formats of other tools."""
