# shellcheck shell=bash
# The init script of the PostGIS stand-in. Like the real image's, it installs the extensions in
# POSTGRES_DB and in a new template_postgis, and leaves template1 without them.
psql -v ON_ERROR_STOP=1 --dbname "$POSTGRES_DB" --command 'CREATE DATABASE template_postgis IS_TEMPLATE true'
for database in template_postgis "$POSTGRES_DB"; do
	for extension in postgis postgis_topology fuzzystrmatch postgis_tiger_geocoder; do
		psql -v ON_ERROR_STOP=1 --dbname "$database" --command "CREATE EXTENSION IF NOT EXISTS $extension"
	done
done
