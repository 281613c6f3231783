package clickhouse

import "testing"

func TestServerWideStatementsAreRecognised(t *testing.T) {
	t.Parallel()
	for statement, want := range map[string]bool{
		"CREATE OR REPLACE FUNCTION twice AS (n) -> 2 * n": true,
		"create /* app */ user if not exists app":          true,
		"CREATE ROW POLICY mine ON fruit USING 1 TO app":   true,
		"GRANT SELECT ON fruit TO app":                     true,
		"CREATE NAMED COLLECTION bucket AS url = ''":       true,
		"CREATE OR REPLACE TABLE user (role String)":       false,
		"ALTER TABLE user ADD COLUMN quota UInt8":          false,
		"INSERT INTO log SELECT 'CREATE USER app'":         false,
		"CREATE DICTIONARY database (id UInt64)":           false,
	} {
		if got := serverWide(statement); got != want {
			t.Errorf("serverWide(%q) = %v", statement, got)
		}
	}
}

func TestAnExistingServersURLKeepsItsParameters(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"clickhouse://[::1]": "clickhouse://default:@[::1]:9000/fresh",
		"tcp://host?secure=true&username=app&password=p%40&database=theirs": "clickhouse://app:p%40@host:9440/fresh?secure=true",
		"clickhouse://app:p@host:1/theirs?compress=lz4":                     "clickhouse://app:p@host:1/fresh?compress=lz4",
	} {
		login, driver, err := parseURL(url)
		if err != nil {
			t.Fatal(err)
		}
		login.Name = "fresh"
		if got, _ := driver.Render(login); got != want {
			t.Errorf("%s gives %s, want %s", url, got, want)
		}
	}
}
