"""`setup` in crocodile.toml."""

import subprocess
import sys

import pytest

from tests.support.manual import examples


def test_it_is_called_once_in_each_worker_before_jobs_load(project):
    project.write("shop/boot.py", "calls = []\ndef setup(): calls.append('called')")
    project.configure('setup = "shop.boot:setup"')
    project.job(
        "peek", "def run(self): return [ON_IMPORT, calls]", top="from shop.boot import calls\nON_IMPORT = len(calls)"
    )
    project.client.enqueue_many("peek", [{}] * 6)
    project.cli("tick")
    assert [run.result for run in project.runs("peek")] == [[1, ["called"]]] * 6


def test_one_that_fails_is_named_with_its_traceback(project):
    project.write("boot.py", "def setup(): raise KeyError('DATABASE_URL')")
    project.configure('setup = "boot:setup"')
    project.job("peek", "def run(self): pass")
    said = project.cli("peek", "run", code=1).stderr
    assert "setup = 'boot:setup' in crocodile.toml failed" in said and "KeyError: 'DATABASE_URL'" in said


@pytest.fixture
def site(project):
    """As `django-admin startproject` makes it, with one more model, and connections that are kept for a minute."""
    subprocess.run([sys.executable, "-m", "django", "startproject", "mysite", "."], cwd=project.root, check=True)
    with (project.root / "mysite/settings.py").open("a") as settings:
        settings.write('INSTALLED_APPS = ["shop"]\nDATABASES["default"]["CONN_MAX_AGE"] = 60\n')
    project.write("shop/__init__.py", "")
    project.write("shop/models.py", "from django.db import models\nclass Order(models.Model): pass")
    project.env.pop("DJANGO_SETTINGS_MODULE", None)
    project.configure(examples("deployment.md", "toml")[0] + "[pools.default]\nprocesses = 1")
    return project


def test_django_jobs_use_the_orm_and_get_a_fresh_connection_in_place_of_a_stale_one(site):
    top = """
        from asgiref.sync import sync_to_async
        from django.db import connection
        from shop.models import Order

        seen = []

        def which_connection(then_expire):
            if connection.connection not in seen:
                seen.append(connection.connection)
            if then_expire:
                connection.close_at = 0
            return seen.index(connection.connection)
    """
    site.job("tables", "def run(self):\n    with connection.schema_editor() as editor: editor.create_model(Order)", top)
    site.job("plain", "def run(self, expire): return Order.objects.create().id, which_connection(expire)", top)
    awaited = """
        async def run(self, expire):
            return (await Order.objects.acreate()).id, await sync_to_async(which_connection)(expire)
    """
    site.job("awaited", awaited, top)
    site.up()
    client = site.client
    assert client.wait(client.enqueue("tables"), 30).state == "succeeded"
    results = [
        client.wait(client.enqueue(job, {"expire": expire}), 30).result
        for job in ("plain", "awaited")
        for expire in (False, True, False)
    ]
    assert results == [[1, 0], [2, 0], [3, 1], [4, 0], [5, 0], [6, 1]]
