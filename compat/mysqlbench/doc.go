// Package mysqlbench measures the mysql and mariadb packages against what a
// test would do without them. Each benchmark runs its peer first, and reports
// how many times faster the fixture is as the metric "x-peer".
//
//	go test -tags engine -run '^$' -bench . ./mysqlbench
package mysqlbench
