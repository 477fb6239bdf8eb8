"""Incidents: which gaps stand out from ordinary trading."""
