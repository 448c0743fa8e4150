"""Functional programs, which TbD and NSCL parse questions into and run."""
