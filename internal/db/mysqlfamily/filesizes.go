package mysqlfamily

import (
	"context"
	"errors"
	"fmt"
)

// InnoDB never shrinks a table's file, and our servers keep their files in RAM.
// Rows that a test inserted and then deleted or rolled back leave no other trace.
// So a reset compares the database's files with those of a new copy.

const (
	// maxGrowth is how many bytes larger than a new database's files a reused
	// one's may be.
	maxGrowth = 512 << 10
	// pagesCreated counts the pages that the server has started to use, in any file.
	pagesCreated = "SELECT SUM(number_pages_created) FROM information_schema.innodb_buffer_pool_stats"
)

// errGrown says that a used database takes more room than a new one.
var errGrown = errors.New("its files have grown")

// filesOf selects the number and total size of the InnoDB files of the database name.
func (a *admin) filesOf(name string) string {
	return fmt.Sprintf(a.files, literal(pattern(name)+"/%"))
}

// recordFileSizes stores in the template the number and size of the files of
// the new copy name, unless they are stored already.
func (a *admin) recordFileSizes(ctx context.Context, s session, b *blueprint, name string) error {
	table := blueprintTable(b.Template)
	results, err := s.queries(ctx, "SELECT 1 FROM "+table+" WHERE files IS NULL")
	if err != nil || len(results[0]) == 0 {
		return err
	}
	built, err := s.query(ctx, a.filesOf(name))
	if err != nil {
		return err
	}
	return s.exec(ctx, "UPDATE "+table+" SET files = "+built[0][0]+", bytes = "+built[0][1])
}

// checkFileSizes returns errGrown if the database name has more files than a
// new copy, or larger ones. pages is the value of pagesCreated after its test
// ended. Listing files takes time in proportion to all tables on the server, so
// the check is skipped until enough pages have been created to make a
// difference.
func (a *admin) checkFileSizes(ctx context.Context, s session, b *blueprint, name string, pages uint64) error {
	if then, ok := a.pagesAtLastCheck.Load(name); ok && !a.server.Existing && pages-then.(uint64) < a.pagesPerCheck {
		return nil
	}
	fits, err := s.query(ctx, fmt.Sprintf("SELECT 1 FROM (%s) used, %s built WHERE used.files <= built.files AND used.bytes <= built.bytes + %d",
		a.filesOf(name), blueprintTable(b.Template), maxGrowth))
	if err != nil {
		return err
	}
	if len(fits) == 0 {
		return errGrown
	}
	a.pagesAtLastCheck.Store(name, pages)
	return nil
}
