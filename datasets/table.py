from debiasbench.questions.table import UserTable


class Table(UserTable):
    """Your own table, with its formula and labels."""

    name = "table"
