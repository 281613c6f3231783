// Notes is a small service, which is here to be tested: see notes_test.go. It keeps a
// note's title in Postgres and its text in S3, and counts its views in Redis.
package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/redis/go-redis/v9"
)

type service struct {
	db     *sql.DB
	views  *redis.Client
	texts  *minio.Client
	bucket string
}

func main() {
	s, err := connect()
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /notes", handler(s.add))
	http.Handle("GET /notes/{id}", handler(s.show))
	server := &http.Server{Addr: os.Getenv("LISTEN"), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func connect() (*service, error) {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		return nil, err
	}
	views, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		return nil, err
	}
	texts, err := minio.New(os.Getenv("S3_ADDRESS"), &minio.Options{
		Region: os.Getenv("S3_REGION"),
		Creds:  credentials.NewStaticV4(os.Getenv("S3_ACCESS_KEY"), os.Getenv("S3_SECRET_KEY"), ""),
	})
	return &service{db, redis.NewClient(views), texts, os.Getenv("S3_BUCKET")}, err
}

func (s *service) add(w http.ResponseWriter, r *http.Request) error {
	var id int
	if err := s.db.QueryRowContext(r.Context(), "INSERT INTO notes (title) VALUES ($1) RETURNING id", r.URL.Query().Get("title")).Scan(&id); err != nil {
		return err
	}
	if _, err := s.texts.PutObject(r.Context(), s.bucket, strconv.Itoa(id), r.Body, r.ContentLength, minio.PutObjectOptions{}); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "/notes/%d", id)
	return err
}

func (s *service) show(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	var title string
	if err := s.db.QueryRowContext(r.Context(), "SELECT title FROM notes WHERE id = $1", id).Scan(&title); err != nil {
		return err
	}
	views, err := s.views.Incr(r.Context(), "views:"+id).Result()
	if err != nil {
		return err
	}
	text, err := s.texts.GetObject(r.Context(), s.bucket, id, minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer text.Close()
	fmt.Fprintf(w, "%s (view %d): ", title, views)
	_, err = io.Copy(w, text)
	return err
}

type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if err := h(w, r); errors.Is(err, sql.ErrNoRows) {
		http.Error(w, "no such note", http.StatusNotFound)
	} else if err != nil {
		log.Printf("%s: %v", r.Pattern, err) // a failed test shows this
		http.Error(w, "internal error", http.StatusInternalServerError)
	}
}
