package fly

import (
	"net/http"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// nearestRegion is where a machine or volume goes if it names no region.
const nearestRegion = "iad"

type region struct {
	Code      string  `json:"code"`
	Name      string  `json:"name"`
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
}

// regions are some of Fly's regions, with the coordinates of their airports. A
// request may also name one that is not listed.
var regions = []region{
	{"ams", "Amsterdam, Netherlands", 52.31, 4.76},
	{"fra", "Frankfurt, Germany", 50.03, 8.57},
	{"gru", "São Paulo, Brazil", -23.43, -46.47},
	{"iad", "Ashburn, Virginia (US)", 38.95, -77.46},
	{"lhr", "London, United Kingdom", 51.47, -0.46},
	{"nrt", "Tokyo, Japan", 35.77, 140.39},
	{"ord", "Chicago, Illinois (US)", 41.98, -87.90},
	{"sin", "Singapore, Singapore", 1.36, 103.99},
	{"sjc", "San Jose, California (US)", 37.36, -121.93},
	{"syd", "Sydney, Australia", -33.95, 151.18},
}

func listRegions(c *service.Call) error {
	return c.JSON(http.StatusOK, object{"regions": regions, "nearest": nearestRegion})
}
