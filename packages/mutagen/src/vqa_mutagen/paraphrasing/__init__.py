"""The question shift (Zhang et al., 2021, section 3.2): the same question, in other words."""
