"""The peers' sides. They run in an environment of their own, and never import Leyden."""
