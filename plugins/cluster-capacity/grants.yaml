# The members: Secrets in the host's namespace that have this label and hold a kubeconfig.
members:
  selector: windlass.dev/member=true
