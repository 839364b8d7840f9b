;; A plugin that sleeps through WASI, which the Rust guests cannot reach.
;; It has no primary, and may read ConfigMaps. It sleeps for an hour in `reconcile`, and also in
;; `describe` if it is given any settings.
(component $sleeper
  (import "wasi:io/poll@0.2.0" (instance $poll
    (export "pollable" (type $pollable (sub resource)))
    (export "[method]pollable.block" (func (param "self" (borrow $pollable))))))
  (alias export $poll "pollable" (type $pollable))
  (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
    (alias outer $sleeper $pollable (type $outer))
    (export "pollable" (type $pollable (eq $outer)))
    (export "subscribe-duration" (func (param "when" u64) (result (own $pollable))))))
  (import "windlass:reconcile/context@1.0.0" (instance $context
    (export "settings" (func (result string)))))

  (core module $heap
    (memory (export "memory") 32)
    (global $next (mut i32) (i32.const 1024))
    (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
      (global.get $next)
      (global.set $next
        (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8)))))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))

  (core func $block (canon lower (func $poll "[method]pollable.block")))
  (core func $timer (canon lower (func $clock "subscribe-duration")))
  (core func $settings (canon lower (func $context "settings") (memory $memory) (realloc $realloc)))

  (core module $main
    (import "host" "memory" (memory 1))
    (import "host" "block" (func $block (param i32)))
    (import "host" "timer" (func $timer (param i64) (result i32)))
    (import "host" "settings" (func $settings (param i32)))
    ;; At 0: ok, with the 124 bytes at 64. At 16: ok. At 32: room for the settings' place and length.
    (data (i32.const 0) "\00\00\00\00\40\00\00\00\7c\00\00\00")
    (data (i32.const 64)
      "{\"name\":\"sleeper\",\"version\":\"0.1.0\",\"uses\":["
      "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"plural\":\"configmaps\",\"access\":[\"read\"]}]}")
    (func $sleep (call $block (call $timer (i64.const 3_600_000_000_000))))
    (func (export "describe") (result i32)
      (call $settings (i32.const 32))
      (if (i32.gt_u (i32.load (i32.const 36)) (i32.const 2)) (then (call $sleep)))
      (i32.const 0))
    (func (export "reconcile") (param i32 i32 i32) (result i32) (call $sleep) (i32.const 16))
    (func (export "report-failure") (param i32 i32 i32 i32 i32) (result i32) (i32.const 16)))
  (core instance $main (instantiate $main (with "host" (instance
    (export "memory" (memory $memory))
    (export "block" (func $block))
    (export "timer" (func $timer))
    (export "settings" (func $settings))))))

  (type $kind (record (field "api-version" string) (field "kind" string)))
  (type $ref (record (field "kind" $kind) (field "namespace" (option string)) (field "name" string)))
  (type $write (record (field "target" $ref) (field "reason" string) (field "message" string)))
  (type $failure (variant (case "retry" string) (case "permanent" string)))
  (func $describe (result (result string (error string)))
    (canon lift (core func $main "describe") (memory $memory)))
  (func $reconcile (param "primary" (option string)) (result (result (error $failure)))
    (canon lift (core func $main "reconcile") (memory $memory) (realloc $realloc)))
  (func $report (param "primary" (option string)) (param "failures" (list $write))
    (result (result (error string)))
    (canon lift (core func $main "report-failure") (memory $memory) (realloc $realloc)))
  (instance $reconciler
    (export "kind" (type $kind))
    (export "object-ref" (type $ref))
    (export "write-failure" (type $write))
    (export "failure" (type $failure))
    (export "describe" (func $describe))
    (export "reconcile" (func $reconcile))
    (export "report-failure" (func $report)))
  (export "windlass:reconcile/reconciler@1.0.0" (instance $reconciler)))
