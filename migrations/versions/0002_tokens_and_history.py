"""Tokens, the differences that each change made, and how far retention has come."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pruned = sa.Column("pruned_revision", sa.BigInteger, nullable=False, server_default="0")
    op.add_column("fleet", pruned)
    op.add_column("changes", sa.Column("differences", sa.Text))
    op.create_index("ix_changes_host", "changes", ["host", "revision"])
    op.create_table(
        "tokens",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("name", sa.String(253), nullable=False, index=True),
        sa.Column("secret_hash", sa.String(64), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
    )


def downgrade() -> None:
    op.drop_table("tokens")
    op.drop_index("ix_changes_host", "changes")
    op.drop_column("changes", "differences")
    op.drop_column("fleet", "pruned_revision")
