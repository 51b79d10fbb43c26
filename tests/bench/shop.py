# SPDX-License-Identifier: MIT
"""A Django site that uses its ORM, its templates and numpy. It serves as many requests to itself
as each line of its input asks for."""
import os
import sys

import django
import numpy
from django.conf import settings
from django.db import connection, models
from django.http import HttpResponse
from django.template import Context, Template
from django.test import Client
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["*"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=[
        "django.middleware.common.CommonMiddleware",
        "django.middleware.gzip.GZipMiddleware",
    ],
    ROOT_URLCONF=__name__,
    SECRET_KEY="none",
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()


class Item(models.Model):
    name = models.CharField(max_length=40)
    price = models.FloatField()

    class Meta:
        app_label = "shop"


PAGE = Template("{% for i in items %}{{ i.name|title }} {{ i.price|floatformat }}{% endfor %}")


def catalogue(request):
    items = list(Item.objects.filter(price__gt=10).order_by("-name")[:20])
    demand = numpy.sort(numpy.random.default_rng(1).normal(size=20_000))
    return HttpResponse(PAGE.render(Context({"items": items})) + str(demand.mean()))


urlpatterns = [path("", catalogue)]


def main():
    with connection.schema_editor() as editor:
        editor.create_model(Item)
    Item.objects.bulk_create(Item(name=f"item {i}", price=i / 3) for i in range(200))
    client = Client()
    os.write(1, b"0\n")
    for line in sys.stdin:
        for _ in range(int(line)):
            client.get("/", headers={"accept-encoding": "gzip"})
        os.write(1, b"0\n")


main()
