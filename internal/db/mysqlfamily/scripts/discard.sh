sql -e "UPDATE $ledger SET state = 'used', owner = '', run = '$1' WHERE CONCAT(name, '@', stamp) IN ($2)"
