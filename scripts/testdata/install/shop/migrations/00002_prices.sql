-- +goose Up
-- +goose StatementBegin
CREATE FUNCTION refuse_free_orders() RETURNS trigger AS $$
BEGIN
    IF NEW.cents <= 0 THEN
        RAISE EXCEPTION 'nothing is free';
    END IF;
    RETURN NEW;
END;
$$ LANGUAGE plpgsql;
-- +goose StatementEnd
CREATE TRIGGER priced BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION refuse_free_orders();

-- +goose Down
DROP FUNCTION refuse_free_orders CASCADE;
