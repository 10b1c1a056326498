"""The local web app: routes and messages. The work is done in `jobs`."""
