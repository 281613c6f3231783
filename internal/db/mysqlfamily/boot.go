package mysqlfamily

import _ "embed"

var (
	//go:embed boot/common.bash
	commonBoot string
	//go:embed boot/mysql.bash
	mysqlBoot string
	//go:embed boot/mariadb.bash
	mariadbBoot string
)

// bootFunctions returns the script for sqldb.Dialect.BootFunctions.
func (f *flavor) bootFunctions() string {
	if f == &mariadbFlavor {
		return commonBoot + mariadbBoot
	}
	return "zukhruf_data=" + dataFolder + "\n" + commonBoot + mysqlBoot
}
