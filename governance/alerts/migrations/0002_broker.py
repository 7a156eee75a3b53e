import pgmq.install
from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def install_pgmq(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """As plain SQL, which needs no extension and no superuser. A database that has PGMQ keeps its own."""
    with editor.connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('pgmq.meta')")
        if cursor.fetchone()[0] is None:
            cursor.execute(pgmq.install.get_embedded_install_sql())


class Migration(migrations.Migration):
    dependencies = [("alerts", "0001_initial")]
    operations = [migrations.RunPython(install_pgmq, migrations.RunPython.noop)]
