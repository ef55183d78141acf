"""The real daemon on a throwaway folder, fed by live models that degrade after a while."""
