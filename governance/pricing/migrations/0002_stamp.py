from django.db import migrations

# Each process compares this value with the one its cache was filled under. It is random, not a counter,
# so that a restored backup cannot bring back a value that stood for other prices.
STAMP = [
    "CREATE TABLE pricing_stamp (value text NOT NULL)",
    "INSERT INTO pricing_stamp VALUES (gen_random_uuid())",
    """
    CREATE FUNCTION pricing_restamp() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE pricing_stamp SET value = gen_random_uuid();
        RETURN NULL;
    END $$
    """,
]
TRIGGERS = [
    f"CREATE TRIGGER restamp AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON pricing_{table} "
    "FOR EACH STATEMENT EXECUTE FUNCTION pricing_restamp()"
    for table in ("price", "toolprice", "provider", "bundle")
]


class Migration(migrations.Migration):
    dependencies = [("pricing", "0001_initial")]
    operations = [migrations.RunSQL([*STAMP, *TRIGGERS])]
