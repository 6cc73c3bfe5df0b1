"""Group scheduling's Prometheus series and dashboard charts."""

from gridloom.protocol.figures.prometheus import Chart, Metrics, Series, level, per_time

METRICS = Metrics(
    "Group scheduling",
    series=(
        Series("tasks_accepted_total", "Tasks whose result the server has accepted.", "accepted"),
        Series("migrations_total", "Copies that another volunteer has continued.", "migrations"),
        Series("volunteers", "Volunteers that are available for work.", "present", labels=("class",)),
        Series("busy_volunteers", "Available volunteers that have a copy.", "busy", labels=("class",)),
    ),
    charts=(
        Chart("Tasks accepted a model hour", per_time("grouping_tasks_accepted_total", seconds=3600)),
        Chart("Migrations a model hour", per_time("grouping_migrations_total", seconds=3600)),
        Chart("Volunteers by class", level("grouping_volunteers", "class")),
        Chart("Busy volunteers by class", level("grouping_busy_volunteers", "class")),
    ),
)
