// Package checkout prices an item at the catalogue, and orders it.
package checkout

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"example.com/shop/store"
)

// Buy orders item at the price that the catalogue gives, and returns the order's number.
func Buy(ctx context.Context, db *sql.DB, catalogue, item string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, catalogue+"/"+url.PathEscape(item), nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("price of %s: %s", item, response.Status)
	}
	var cents int
	if err := json.NewDecoder(response.Body).Decode(&cents); err != nil {
		return 0, err
	}
	return store.Add(ctx, db, item, cents)
}
