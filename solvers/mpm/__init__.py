"""The material point method: MLS-MPM with APIC transfers. Read `step.py` first."""
