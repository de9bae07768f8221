(** * Steps 1 and 2: a computed score is finite, and close to the true one *)

From KNN.floats Require Export Folds.

Inductive metric := Euclidean | Manhattan | Chebyshev | Hamming.

(** A point has a coordinate for each axis. Only those in the list [axes] count. *)
Definition point := nat -> R.

Definition term (m : metric) (gap : R) : R :=
  match m with
  | Euclidean => gap * gap
  | Manhattan | Chebyshev => Rabs gap
  | Hamming => if Req_EM_T gap 0 then 0 else 1
  end.

Definition fold_of (m : metric) : fold := match m with Chebyshev => Maximum | _ => Sum end.

(** The true score: the distance, squared for Euclidean, and as a count for Hamming. *)
Definition score (m : metric) (axes : list nat) (x q : point) : R :=
  total (fold_of m) (fun i => term m (x i - q i)) axes.

(** [s] is a score that a kernel may compute in the format [F]. *)
Definition Computes (F : format) (m : metric) (axes : list nat) (x q : point) (s : R) : Prop :=
  Folds F (fold_of m) (fun i => term m (rnd F (x i - q i))) axes s.

(** Each coordinate is a double, and is 0 or lies between [TINY] and [limit] in size. *)
Definition UpTo (limit : R) (x : point) : Prop :=
  forall i, Holds Double (x i) /\ (x i = 0 \/ TINY <= Rabs (x i) <= limit).

Notation InRange := (UpTo HUGE).

(** What the filters get for any row, in range or not. *)
Notation Placed := (UpTo CLAMP).

Lemma in_range_placed x : InRange x -> Placed x.
Proof. intros H i. destruct (H i). split; [easy |]. constants. lra. Qed.

Lemma up_to_size limit x i : UpTo limit x -> 0 <= limit -> Rabs (x i) <= limit.
Proof. intros H ?. destruct (H i) as [_ [-> | ?]]; [now rewrite Rabs_R0 | easy]. Qed.

Lemma up_to_multiple limit x i : UpTo limit x -> Multiple (-452) (x i).
Proof.
  intros H. destruct (H i) as [Hx [-> | [Hsize _]]]; [apply multiple_0 |].
  apply (Plus_error.ex_shift _ _ _ _ Hx). pose proof (mag_ge_bpow radix2 (x i) (-399) Hsize).
  unfold cexp, FLT_exp. simpl. lia.
Qed.

Lemma is_hamming m : m = Hamming \/ m <> Hamming.
Proof. destruct m; auto; now right. Qed.

Lemma term_nonneg m g : 0 <= term m g.
Proof. destruct m; simpl; auto with floats. destruct Req_EM_T; lra. Qed.

Lemma score_nonneg m axes x q : 0 <= score m axes x q.
Proof. apply total_nonneg. intros. apply term_nonneg. Qed.

#[export] Hint Resolve term_nonneg score_nonneg in_range_placed : floats.

Lemma term_le m a b : Rabs a <= Rabs b -> term m a <= term m b.
Proof.
  intros H. destruct m; simpl; try easy; [now apply Rsqr_le_abs_1 |].
  do 2 destruct Req_EM_T; by_cases.
Qed.

Lemma term_multiple m g : Multiple (-452) g -> Multiple (-904) (term m g).
Proof.
  intros H. destruct m; simpl.
  - now apply (multiple_mult _ _ _ _ _ H H).
  - now apply multiple_abs, (multiple_finer _ _ _ H).
  - now apply multiple_abs, (multiple_finer _ _ _ H).
  - destruct Req_EM_T; [apply multiple_0 | now apply (multiple_finer 0 _ _ (multiple_two 0))].
Qed.

(** The rounding of a gap counts twice in its square. *)
Lemma term_close F m g : Multiple (lowest F) g ->
  Close (2 * roundoff F) (term m g) (term m (rnd F g)).
Proof.
  intros H%close_rnd_abs. pose proof (roundoff_small F). destruct m; simpl.
  - rewrite <- (abs_square g), <- (abs_square (rnd F g)), double. apply close_mult; easy || lra.
  - apply (close_weaken _ _ _ _ H). lra.
  - apply (close_weaken _ _ _ _ H). lra.
  - unfold Close in *. pose proof (Rabs_pos_lt g). pose proof (Rabs_pos_lt (rnd F g)).
    destruct (Req_EM_T g 0) as [E |], (Req_EM_T (rnd F g) 0) as [E' |]; try lra;
      rewrite ?E', ?E, ?Rabs_R0 in *; nra.
Qed.

Lemma computes_close F m axes x q s : (forall i, Multiple (lowest F) (x i - q i)) ->
  (forall i, Multiple (lowest F) (term m (rnd F (x i - q i)))) ->
  Computes F m axes x q s -> Close ((dim axes + 2) * roundoff F) (score m axes x q) s.
Proof.
  intros Hgaps Hterms H%folds_close; auto with floats.
  pose proof (roundoff_small F). pose proof (dim_nonneg axes).
  rewrite Rplus_comm, Rmult_plus_distr_r. eapply close_trans; [| exact H | lra | nra].
  apply close_total. intros i. now apply term_close.
Qed.

Lemma placed_gap x q i : Placed x -> Placed q -> Multiple (-452) (x i - q i).
Proof. eauto using multiple_minus, up_to_multiple. Qed.

Lemma placed_close m axes x q s : Placed x -> Placed q -> Computes Double m axes x q s ->
  Close ((dim axes + 2) * ROUNDOFF) (score m axes x q) s.
Proof.
  intros Hx Hq. apply (computes_close Double); intros i.
  - now apply (multiple_finer (-452)); [apply placed_gap |].
  - now apply (multiple_finer (-904)); [apply term_multiple, multiple_rnd, placed_gap |].
Qed.

Definition gamma (n : R) : R := n * ROUNDOFF / (1 - n * ROUNDOFF).

(** A computed score is within γ(d + 2) of the true one, relatively, in any order of summing. *)
Theorem score_error : forall m axes x q s,
  Few axes -> Placed x -> Placed q -> Computes Double m axes x q s ->
  Rabs (s - score m axes x q) <= gamma (dim axes + 2) * score m axes x q.
Proof.
  intros * Hdim Hx Hq (? & ? & ? & ?)%placed_close; [| easy ..]. pose proof (dim_nonneg axes).
  unfold gamma. set (e := (dim axes + 2) * ROUNDOFF) in *.
  assert (0 < e < / 2) by (subst e; constants; lra).
  apply Rmult_le_reg_l with (1 - e); [lra |].
  replace ((1 - e) * (_ * _)) with (e * score m axes x q) by (field; lra).
  unfold Rabs. destruct Rcase_abs; nra.
Qed.

(** Between rows in range, a Hamming score is exact. *)
Lemma hamming_exact F axes x q s : Few axes ->
  (forall i, Holds F (x i)) -> (forall i, Holds F (q i)) ->
  Computes F Hamming axes x q s -> s = score Hamming axes x q.
Proof.
  intros Hdim Hx Hq ->%folds_count; [| intros i; simpl; destruct Req_EM_T; auto | easy].
  apply total_ext. intros i. pose proof (roundoff_small F).
  destruct (term_close F Hamming (x i - q i)) as (_ & _ & ? & ?); [auto with floats |].
  simpl in *. do 2 destruct Req_EM_T; lra.
Qed.

(** A number that is 0, or well inside the normal doubles, which run from 2^-1022 to 2^1024. *)
Definition Normal (x : R) : Prop := x = 0 \/ two (-904) <= Rabs x <= two 923.

Lemma normal_intro x : Multiple (-904) x -> Rabs x <= two 923 -> Normal x.
Proof. unfold Normal. intros [? | ?]%multiple_not_tiny; auto. Qed.

Lemma placed_gap_size x q i : Placed x -> Placed q -> Rabs (x i - q i) <= two 451.
Proof.
  intros Hx%(up_to_size _ _ i) Hq%(up_to_size _ _ i); try apply bpow_ge_0. constants. by_cases.
Qed.

Lemma term_size m g : Rabs g <= two 451 -> term m g <= two 902.
Proof.
  intros H. pose proof (Rabs_pos g). destruct m; simpl term; numerals; try lra.
  - rewrite <- abs_square. nra.
  - destruct Req_EM_T; lra.
Qed.

(** No gap, term or score overflows or is subnormal. A partial score is the score of fewer axes,
    so this covers every step on the way. *)
Theorem scores_stay_normal : forall m axes x q s,
  Few axes -> Placed x -> Placed q -> Computes Double m axes x q s ->
  Normal s /\ forall i, Normal (fl (x i - q i)) /\ Normal (fl (term m (fl (x i - q i)))).
Proof.
  intros * Hdim Hx Hq Hs. pose proof (fun i => placed_gap x q i Hx Hq) as Hgrid.
  pose proof (fun i => placed_gap_size x q i Hx Hq) as Hgap. split.
  - apply normal_intro.
    + eapply folds_multiple; [| exact Hs]. intros i. now apply term_multiple, multiple_rnd.
    + apply placed_close in Hs as (_ & ? & _ & ?); [| easy ..]. rewrite Rabs_pos_eq by easy.
      assert (score m axes x q <= dim axes * two 902)
        by (apply total_le_const; auto using bpow_ge_0, term_size).
      clear Hgap. constants. nra.
  - intros i. assert (Hsize : Rabs (fl (x i - q i)) <= two 451)
      by now apply rnd_abs_below; [apply holds_two |].
    split; apply normal_intro.
    + now apply multiple_rnd, (multiple_finer (-452)).
    + now apply (Rle_trans _ _ _ Hsize), bpow_le.
    + now apply multiple_rnd, term_multiple, multiple_rnd.
    + apply rnd_abs_below; [now apply holds_two |]. rewrite Rabs_pos_eq by apply term_nonneg.
      now apply (Rle_trans _ _ _ (term_size m _ Hsize)), bpow_le.
Qed.
