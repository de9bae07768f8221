(* Reads one call a line, such as ["plurality",[1,2,2]], and prints what the extracted Coq returns.
   Arguments are in Coq's order. A function argument is given by name, or by what fixes it. *)

open Wire

(* Reading arguments *)

let nats = list nat
let points = list nats
let rows = list (pair nats nat)
let items = list (pair nat nat) (* of a queue: (key, tag) *)
let label_of labels id = List.nth (nats labels) (Z.to_int id)
let table pairs = Knn.from_items (rows pairs)

let box v =
  let lower, upper = pair (list (option nat)) (list (option nat)) v in
  { Knn.lower; upper }

(* Extraction renames the k-d tree's constructors, since the AVL tree has the same ones. *)
let rec tree = function
  | Null -> Knn.Leaf0
  | List [ axis; point; l; r ] -> Knn.Node0 (nat axis, nats point, tree l, tree r)
  | v -> expected "a tree" v

let rational_distance = function
  | Name "inner_product" -> Knn.inner_product_dist
  | Name "jaccard" -> Knn.jaccard_dist
  | v -> expected "a rational distance" v

let metric = function
  | Name "manhattan" -> Knn.manhattan_dist
  | Name "sq_euclidean" -> Knn.sq_euclidean_dist
  | Name "chebyshev" -> Knn.chebyshev_dist
  | Name "hamming" -> Knn.hamming_dist
  | v -> expected "a metric" v

let within = function
  | Name "within_margin" -> Knn.within_margin
  | Name "within_sq_margin" -> Knn.within_sq_margin
  | v -> expected "a margin test" v

let rational = function
  | List [ n; d ] -> { Knn.qnum = integer n; qden = positive d }
  | n -> { Knn.qnum = integer n; qden = Z.one }

let rationals = list rational
let keyed_rows = list (pair rational nat) (* each point is its own key *)
let vector_rows = list (pair rationals nat)

let entry = function
  | List [ distance; id; label ] -> ((nat distance, nat id), nat label)
  | v -> expected "an entry" v

let summary = pair (list entry) nats

(* Writing results *)

let of_nat n = Int n
let of_list item l = List (List.map item l)
let of_option item = function None -> Null | Some x -> item x
let of_pair a b (x, y) = List [ a x; b y ]
let of_nats = of_list of_nat
let of_points = of_list of_nats
let of_item = of_pair of_nat of_nat
let of_entries = of_list (fun ((distance, id), label) -> of_nats [ distance; id; label ])
let of_summary = of_pair of_entries of_nats
let of_box { Knn.lower; upper } = of_list (of_list (of_option of_nat)) [ lower; upper ]

let rec of_tree = function
  | Knn.Leaf0 -> Null
  | Node0 (axis, point, l, r) -> List [ Int axis; of_nats point; of_tree l; of_tree r ]

let rec of_avl = function
  | Knn.LabelTable.Raw.Leaf -> Null
  | Node (l, point, label, r, _) -> List [ of_avl l; of_nats point; Int label; of_avl r ]

let of_rational q =
  let { Knn.qnum; qden } = Knn.qred q in
  List [ Int qnum; Int qden ]

let call name arguments =
  let open Knn in
  match (name, arguments) with
  | "manhattan_dist", [ v; w ] -> Int (manhattan_dist (nats v) (nats w))
  | "sq_euclidean_dist", [ v; w ] -> Int (sq_euclidean_dist (nats v) (nats w))
  | "chebyshev_dist", [ v; w ] -> Int (chebyshev_dist (nats v) (nats w))
  | "hamming_dist", [ v; w ] -> Int (hamming_dist (nats v) (nats w))
  | "bb_split", [ bb; axis; v ] -> of_pair of_box of_box (bb_split (box bb) (nat axis) (nat v))
  | "closest_edge_point", [ q; bb ] -> of_nats (closest_edge_point (nats q) (box bb))
  | "quick_select", [ i; l; axis ] ->
      quick_select (nat i) (points l) (ith_leb (nat axis))
      |> of_option (fun ((a, x), b) -> List [ of_points a; of_nats x; of_points b ])
  | "build_kdtree", [ k; data ] -> of_tree (build_kdtree (nat k) (points data))
  | "contents", [ t ] -> of_points (contents (tree t))
  | "delete_max", [ pq ] ->
      of_option (of_pair of_item (of_list of_item)) (delete_max fst (items pq))
  | "peek_max", [ pq ] -> of_option of_item (peek_max fst (items pq))
  | "insert_bounded", [ size; x; pq ] ->
      of_list of_item (insert_bounded (nat size) fst (pair nat nat x) (items pq))
  | "pq_to_list", [ pq ] -> of_list of_item (pq_to_list fst (items pq))
  | "knn_search", [ d; size; k; t; q ] ->
      of_points (knn_search (metric d) (nat size) (nat k) (tree t) (nats q))
  | "knn_search_near_first", [ d; size; k; t; q ] ->
      of_points (knn_search_near_first (metric d) (nat size) (nat k) (tree t) (nats q))
  | "from_items", [ pairs ] -> of_avl (LabelTable.this (table pairs))
  | "lookup_labels", [ pairs; l ] -> of_nats (lookup_labels (table pairs) (points l))
  | "plurality", [ l ] -> of_pair (of_option of_nat) of_nat (plurality (nats l))
  | "classify", [ d; size; k; data; pairs; q ] ->
      of_option of_nat (classify (metric d) (nat size) (nat k) (points data) (table pairs) (nats q))
  | "is_nearest_set", [ d; size; r; q; near ] ->
      Bool (is_nearest_set (metric d) (nat size) (rows r) (nats q) (rows near))
  | "is_vote", [ outcome; l ] -> Bool (is_vote (option nat outcome) (nats l))
  | "nearest_rows", [ d; size; r; q ] ->
      of_list (of_pair of_nats of_nat) (nearest_rows (metric d) (nat size) (rows r) (nats q))
  | "kth_distance", [ d; size; r; q ] ->
      of_option of_nat (kth_distance (metric d) (nat size) (rows r) (nats q))
  | "is_forced", [ inside; tied; seats; outcome ] ->
      Bool (is_forced (nats inside) (nats tied) (nat seats) (option nat outcome))
  | "is_determined", [ d; size; r; q; outcome ] ->
      Bool (is_determined (metric d) (nat size) (rows r) (nats q) (option nat outcome))
  | "exact_manhattan", [ v; w ] -> of_rational (exact_manhattan (rationals v) (rationals w))
  | "exact_sq_euclidean", [ v; w ] -> of_rational (exact_sq_euclidean (rationals v) (rationals w))
  | "exact_chebyshev", [ v; w ] -> of_rational (exact_chebyshev (rationals v) (rationals w))
  | "exact_hamming", [ v; w ] -> of_rational (exact_hamming (rationals v) (rationals w))
  | "rank", [ keys; x ] -> Int (rank (rationals keys) (rational x))
  | "nearest_by_key", [ size; r ] ->
      of_list (of_pair of_rational of_nat) (nearest_by_key Fun.id (nat size) (keyed_rows r))
  | "is_determined_by_key", [ size; r; outcome ] ->
      Bool (is_determined_by_key Fun.id (nat size) (keyed_rows r) (option nat outcome))
  | "entries_of", [ d; q; r ] ->
      of_entries (entries_of (metric d) (nats q) (list (pair nat (pair nats nat)) r))
  | "first_entries", [ size; l ] -> of_entries (first_entries (nat size) (list entry l))
  | "summarize", [ size; l ] -> of_summary (summarize (nat size) (list entry l))
  | "merge_summaries", [ size; l ] -> of_summary (merge_summaries (nat size) (list summary l))
  | "summary_is_determined", [ size; s; outcome ] ->
      Bool (summary_is_determined (nat size) (summary s) (option nat outcome))
  | "dot", [ v; w ] -> of_rational (dot (rationals v) (rationals w))
  | "cosine_key", [ q; x ] -> of_rational (cosine_key (rationals q) (rationals x))
  | "cosine_within", [ q; x; r ] -> Bool (cosine_within (rationals q) (rationals x) (rational r))
  | "cosine_nearest_rows", [ size; r; q ] ->
      cosine_nearest_rows (nat size) (vector_rows r) (rationals q)
      |> of_list (of_pair (of_list of_rational) of_nat)
  | "cosine_is_determined", [ size; r; q; outcome ] ->
      Bool (cosine_is_determined (nat size) (vector_rows r) (rationals q) (option nat outcome))
  | "inner_product_dist", [ q; x ] -> of_rational (inner_product_dist (rationals q) (rationals x))
  | "jaccard_dist", [ q; x ] -> of_rational (jaccard_dist (rationals q) (rationals x))
  | "nearest_by_distance", [ d; size; r; q ] ->
      nearest_by_distance (rational_distance d) (nat size) (vector_rows r) (rationals q)
      |> of_list (of_pair (of_list of_rational) of_nat)
  | "is_determined_by_distance", [ d; size; r; q; outcome ] ->
      Bool
        (is_determined_by_distance (rational_distance d) (nat size) (vector_rows r) (rationals q)
           (option nat outcome))
  | "margin_certifies", [ test; d; size; r; c; x; z ] ->
      Bool (margin_certifies (within test) (metric d) (nat size) (rows r) (nat c) (nats x) (nats z))
  | "vote_lead", [ l; c ] -> Int (vote_lead (nats l) (nat c))
  | "fewest_removals", [ l; size; ranked; c ] ->
      of_option of_nats (fewest_removals (label_of l) (nat size) (nats ranked) (nat c))
  | "fewest_relabelings", [ l; size; ranked; c ] ->
      of_nats (fewest_relabelings (label_of l) (nat size) (nats ranked) (nat c))
  | "is_separated", [ d; gap; r ] -> Bool (is_separated (metric d) (nat gap) (rows r))
  | "is_matching", [ d; gap; r; pairs ] ->
      Bool (is_matching (metric d) (nat gap) (rows r) (list (pair nat nat) pairs))
  | "accumulator", Name operation :: rest -> Kernels.accumulator operation rest
  | _ -> Bool (Claims.check name arguments)

let () = serve call
