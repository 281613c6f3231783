package service

const (
	routeHealth = "Health"
	routePage   = "Page"
)

func standardRoutes() []Route { return nil }
